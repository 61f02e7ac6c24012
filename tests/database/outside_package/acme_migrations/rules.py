from sqlmigrate_runner.guard.dialects import Rules


class AcmeRules(Rules):
    def index_blocks(self, definition, options):
        return "DESC" in definition.upper()
