"""Things for the person to do."""
