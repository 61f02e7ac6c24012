"""Each command and option, defined once for the shell, Django and Flask.

verbs/        one module for each command: its options, and the wording of its result
shell.py      the `sqlmigrate-runner` program, which is one of the three front ends
dispatch.py   runs a command line for any front end, and turns the result or error into output and an exit code
parsing.py    finds the command and its options
context.py    what a command is given, and what it gives back
console.py    writes results, notices and the progress line
wording.py    paths and tables, as every command shows them
"""
