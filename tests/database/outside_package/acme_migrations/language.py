from sqlmigrate_runner.database.dialects.sqlite import language

# Here a semicolon between square brackets is part of a name. In standard SQL it would end the statement.
LANGUAGE = language.LANGUAGE
