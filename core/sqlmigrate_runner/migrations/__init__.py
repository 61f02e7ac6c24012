"""Migrations, their folder, versions and the plan. Nothing here touches a database."""
