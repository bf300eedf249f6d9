"""A host's folders, and the files of its projects."""
