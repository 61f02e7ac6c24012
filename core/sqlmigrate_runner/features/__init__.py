"""One folder for each feature, with its table, its check, its status lines and its SQL."""
