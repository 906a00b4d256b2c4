"""The daemon: it schedules jobs, runs each in a child process, and serves HTTP. It imports no learning library."""
