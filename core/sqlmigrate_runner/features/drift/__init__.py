"""What changed behind the runner's back.

items        a live table as named parts, which is how it is stored and compared
claims       which of those parts a file's statements can have changed
recording    a run's bookkeeping: look before, and store its own changes afterwards
merging      one table's stored parts, brought up to date without taking in earlier drift
unfinished   runs that never got to store theirs
check        `drift`, `drift --accept`, and the snapshot for a baseline
apps         where registered apps disagree with the schema or each other
"""
