"""Starting new files."""
