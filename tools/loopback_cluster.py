"""A real Ray cluster of several nodes on this machine, for tests and benchmarks. It talks to 127.0.0.1 only."""

import contextlib
import os
import secrets
import sys
import tempfile
from unittest import mock

import psutil

_SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name it holds on Linux too. Without it, Ray finds its address by a route to a public server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # a stray call must not start a cluster with the default settings
}
_NODE = {
    "node_ip_address": "127.0.0.1",
    "num_gpus": 0,
    "object_store_memory": 1 << 30,
    "include_dashboard": False,
    "include_log_monitor": False,
    "no_monitor": True,
}


@contextlib.contextmanager
def loopback_cluster(**system_config):
    """Connects to a head without CPUs. Yields functions that add a node with so many CPUs, and kill one."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray reads its switches when it is imported, so start the cluster before that")
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        own = {"RAY_TMPDIR": folder, "RAY_AUTH_TOKEN": secrets.token_hex()}
        with mock.patch.dict(os.environ, _SWITCHES | own), _cluster(system_config) as cluster:
            yield (
                lambda cpus: cluster.add_node(num_cpus=cpus, **_NODE),
                lambda node: _kill(cluster, node),
            )


def _kill(cluster, node):
    """As a power cut would. Ray's own way lets the node's workers answer for some seconds more."""
    (raylet,) = node.all_processes["raylet"]
    workers = psutil.Process(raylet.process.pid).children(recursive=True)
    raylet.process.kill()
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            worker.kill()
    cluster.remove_node(node, allow_graceful=False)


@contextlib.contextmanager
def _cluster(system_config):
    import ray
    from ray._private.node import Node
    from ray._private.resource_and_label_spec import ResourceAndLabelSpec
    from ray.cluster_utils import Cluster

    # Ray has no switch for these two, and both can ask cloud metadata servers: the API server does so even
    # with the dashboard and usage reporting off. Patching fails if a later Ray renames them.
    with (
        mock.patch.object(Node, "start_api_server"),
        mock.patch.object(ResourceAndLabelSpec, "_get_current_node_accelerator", return_value=(None, 0)),
    ):
        cluster = Cluster()
        try:
            cluster.add_node(num_cpus=0, _system_config=system_config, **_NODE)
            ray.init(
                cluster.address, _node_ip_address="127.0.0.1", log_to_driver=False, logging_level="error"
            )
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()
