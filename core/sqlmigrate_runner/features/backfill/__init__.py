"""Long changes to rows, done in batches outside the migration lock.

check, queueing   what `migrate` does with a backfill file
holding           which later files wait for one, with `overtaking` and `reach`
runner, walk      `backfill run`, batch by batch, with `listing` for a change that must not reach later rows
file, job         one backfill: what its statements say, and its work on the server
dual_write        whether apps keep in step what it fills
table, keys       the queue, and the walk along a key, with each database's SQL in `dialects`
"""
