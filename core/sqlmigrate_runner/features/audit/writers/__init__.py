"""Everything that can change a schema. `tree.survey` searches source code, and `server.survey` asks a database."""
