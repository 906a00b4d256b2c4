"""Wiring: settings, jobs, the scheduler, the ledger, the command line and the web pages."""
