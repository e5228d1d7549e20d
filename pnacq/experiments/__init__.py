"""The clock, the trials, and the job behind each command."""
