"""Finding text in transcripts."""
