"""Long changes to rows, done in batches outside the migration lock."""
