"""A real Ray cluster of two nodes on loopback.

A test module imports `cluster` and sets `pytestmark = ON_RAY`. Workers can import `tests.*`.
"""

import os
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from judgekit.config.sections import ScaleConfig

ON_RAY = pytest.mark.xdist_group("ray")
ROOT = Path(__file__).parents[3]


class TwoNodes:
    """Each node declares one GPU, which need not exist, so each gets one worker by default."""

    def __init__(self, nodes):
        self.nodes = nodes
        self.add_node()
        self.second = self.add_node()
        self.address = nodes.address

    def scale(self, **settings):
        return ScaleConfig(address=self.address, **settings)

    def add_node(self):
        return self.nodes.add_node(
            num_cpus=1, num_gpus=1, object_store_memory=100_000_000, include_dashboard=False
        )

    @contextmanager
    def losing_a_node(self):
        """Yields a function that kills the second node. Another takes its place afterwards."""
        try:
            yield lambda: self.nodes.remove_node(self.second, allow_graceful=False)
        finally:
            if self.second not in self.nodes.worker_nodes:
                self.second = self.add_node()


@contextmanager
def two_nodes():
    from ray.cluster_utils import Cluster

    from judgekit.generation.workers.connection import private_ray

    # Ray's default takes a quarter of a minute to give a node up.
    settings = {
        "PYTHONPATH": str(ROOT),
        "RAY_health_check_period_ms": "500",
        "RAY_health_check_initial_delay_ms": "0",
    }
    with private_ray(), patch.dict(os.environ, settings):
        nodes = Cluster()  # Its processes end with this one, even if it is killed.
        try:
            yield TwoNodes(nodes)
        finally:
            nodes.shutdown()


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as started:
        yield started
