from .flow import Flow
from .flow_files import load_flow, save_flow
from .flow_training import train_flow
from .kernel import ParallelTempering
from .nested import NestedRun, run_nested
from .nested_posterior import sample_nested
from .result import Result
from .sampling import sample_posterior
from .target import Target

__all__ = [
    "Flow",
    "NestedRun",
    "ParallelTempering",
    "Result",
    "Target",
    "load_flow",
    "run_nested",
    "sample_nested",
    "sample_posterior",
    "save_flow",
    "train_flow",
]
