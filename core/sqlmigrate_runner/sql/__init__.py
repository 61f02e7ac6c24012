"""The lexer, the parser, what a statement does and which objects it names. Nothing here touches a database."""
