"""Reading other tools' vectors."""
