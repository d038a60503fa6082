"""The program that decodes or searches one file. `worker/files/processes.py` starts it."""

TASK_VARIABLE = "MOONBUS_FILE_TASK"
