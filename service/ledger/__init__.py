"""The ledger: the record of runs and issues, in a database that an import never locks."""
