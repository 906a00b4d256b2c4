"""Jobs: functions of the settings and a cycle time, shared by the command line and the scheduler."""
