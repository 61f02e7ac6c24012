"""What every host shares: when to start, and checking and registering a release.

process.py          whether this process is a server, a worker or a test run
startup.py          what a start-up hook does: migrate, check, register
enrolment.py        checks and registers a process's models, including those that are defined late
fit.py              whether models can work with the live schema
sources.py          whether every model in the project's source files has been defined yet
source_parsing.py   whether a source file really defines a model
"""
