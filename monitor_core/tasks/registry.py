"""Every task, by the name that a monitor's file gives it."""

from monitor_core.tasks.binary import Binary
from monitor_core.tasks.data import DataOnly
from monitor_core.tasks.multiclass import Multiclass
from monitor_core.tasks.regression import Regression
from monitor_core.tasks.task import Task, TaskName

TASKS: dict[TaskName, Task] = {task.name: task for task in (Binary(), Multiclass(), Regression(), DataOnly())}
