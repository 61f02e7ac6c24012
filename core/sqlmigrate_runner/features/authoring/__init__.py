"""Starting new files. `new_file.py` numbers them in the folder's style, and writes them."""
