"""Real Ray and real torchrun, each in a network namespace that has only loopback."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nbv_planner.networks.weights import load_weights
from nbv_tools.bench.subjects import generated_subjects
from nbv_tools.learning import dataset
from nbv_tools.learning.episodes import Recipe

ISOLATED = ["unshare", "-rn", "sh", "-c", 'PATH="$PATH:/sbin" ip link set lo up && exec "$@"', "-"]
pytestmark = pytest.mark.skipif(
    subprocess.run([*ISOLATED, "true"], check=False, capture_output=True).returncode != 0,
    reason="cannot make a network namespace here",
)

LOSE_A_NODE = """
import sys
from pathlib import Path
import ray
from ray.cluster_utils import Cluster
from nbv_tools.bench.subjects import generated_subjects
from nbv_tools.commands.bench import bench
from nbv_tools.learning.dataset import build_dataset
from nbv_tools.learning.episodes import Recipe

small = {"num_cpus": 1, "object_store_memory": 80_000_000, "node_ip_address": "127.0.0.1"}
cluster = Cluster(initialize_head=True, head_node_args=small | {"include_dashboard": False})
second = cluster.add_node(**small)

def lose_it(done, total):
    if done == 1:
        assert sum(node["Alive"] for node in ray.nodes()) == 2
        cluster.remove_node(second, allow_graceful=False)

out = Path(sys.argv[1])
try:
    subjects = generated_subjects(4, "train")
    build_dataset(subjects, out / "data", Recipe(), ray=cluster.address, on_progress=lose_it)
    bench(None, out / "bench", ["random"], memory=False, most=2, ray=cluster.address)
finally:
    ray.shutdown()
    cluster.shutdown()
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    dataset.build_dataset(generated_subjects(4, "train"), folder, Recipe(), jobs=1)
    return folder


def test_a_cluster_that_loses_a_node_gives_the_same_dataset(data, tmp_path):
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    environment = os.environ | settings | {"XDG_CACHE_HOME": str(tmp_path)}
    command = [*ISOLATED, sys.executable, "-c", LOSE_A_NODE, tmp_path]
    subprocess.run(command, env=environment, check=True, timeout=400)
    local, remote = (
        [dataset.read_shard(path, ["gains", "outline"]) for path in dataset.shards([f], "train")]
        for f in (data, tmp_path / "data")
    )
    np.testing.assert_equal(remote, local)
    assert (tmp_path / "bench" / "bench.html").exists()


def test_two_processes_train_one_network(data, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    train = [Path(sys.executable).with_name("nbv"), "train", data, "--steps=3", "--batch=4"]
    command = [*ISOLATED, *torchrun, "--master-addr=127.0.0.1", *train, "--out", tmp_path]
    subprocess.run(command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True, timeout=300)
    training = load_weights(tmp_path / "weights.safetensors")[1].training
    assert (training["workers"], training["samples"]) == (2, 24)
