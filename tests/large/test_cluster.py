"""A real cluster of two worker processes on loopback."""

import contextlib
import json
import os
import socket
import sys
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from large.parts import (
    RESPONSES,
    STREAMED,
    assert_same_comparison,
    assert_same_model,
    assert_same_table,
    awkward,
    numbers,
    policies,
    write,
)

import ucurve as uc
from ucurve.assess.tuning import crossval
from ucurve.numerics import cluster


def start(workers):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )


@pytest.fixture(scope="module")
def two_workers():
    with start(2) as local, Client(local, set_as_default=False) as connected:
        yield connected


@pytest.fixture
def client(two_workers):
    two_workers.wait_for_workers(2, timeout=60)
    return two_workers


@pytest.fixture
def own_client():
    """For tests that kill workers, which Dask does not always restart."""
    with start(2) as local, Client(local, set_as_default=False) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected


def tasks_done(client):
    return np.array([*client.run(lambda dask_worker: dask_worker.state.executed_count).values()])


@pytest.fixture
def parcels(monkeypatch):
    """What has been scattered."""
    sent, scatter = [], Client.scatter
    monkeypatch.setattr(
        Client, "scatter", lambda self, data, **how: sent.append(data) or scatter(self, data, **how)
    )
    return sent


@pytest.mark.exhaustive
def test_streamed_clustered_and_in_memory_results_agree(client, tmp_path):
    table, before = awkward(), tasks_done(client)
    how = {"methods": STREAMED, "fold": "fold", "weights": "w"}
    clustered = uc.compare(write(table, tmp_path), "y", stream=True, client=client, **how)
    assert (tasks_done(client) > before).all()
    assert_same_comparison(clustered, uc.compare(table, "y", **how), table)
    assert_same_comparison(clustered, uc.compare(tmp_path, "y", stream=True, **how), table)


@pytest.mark.one_in(2)
@pytest.mark.parametrize(
    ("target", "methods"), [("y", None), ("kind", ["linear", "ridge", "knn", "tree"])]
)
def test_methods_spread_and_the_rows_travel_once(client, parcels, target, methods):
    table, before = awkward(600), tasks_done(client)
    clustered = uc.compare(table, target, methods, fold="fold", client=client)
    assert (tasks_done(client) > before).all()
    assert len(parcels) == 1
    assert clustered.to_dict() == uc.compare(table, target, methods, fold="fold").to_dict()


@pytest.mark.parametrize("method", ["lasso", "knn", "tree"])
def test_folds_spread_and_the_rows_travel_once(client, parcels, method):
    table, before = numbers(), tasks_done(client)
    assert len(table) / 10 * 100 > crossval._SMALL  # So paths are kept, or fitted again.
    clustered, local = uc.fit(table, "y", method, client=client), uc.fit(table, "y", method)
    assert tasks_done(client).sum() >= before.sum() + 10
    assert len(parcels) == 1
    assert_same_model(clustered, local, table)
    assert_same_table(clustered.predict_interval(table), local.predict_interval(table))


@pytest.mark.exhaustive
def test_replicates_and_repetitions_spread(client):
    table = numbers(200)
    runs = [
        lambda **how: uc.fit(table, "y", "lasso", cv=3).bootstrap(40, **how),
        lambda **how: uc.fit(table, "y").bootstrap(300, **how),
        lambda **how: uc.bootstrap(table, lambda t: t["y"].median(), replicates=200, **how),
        lambda **how: uc.lab.bias_variance("ridge", repetitions=6, **how),
    ]
    for run in runs:
        before = tasks_done(client)
        assert_same_table(run(client=client).table, run().table)
        assert tasks_done(client).sum() > before.sum()


def killer(mark, task=2):
    """Ends the first worker to reach so many tasks, at once. Local, so it travels as code."""

    class Killer(WorkerPlugin):
        tasks = 0

        def transition(self, key, start, finish, **_):
            self.tasks += finish == "executing"
            if self.tasks == task:
                with contextlib.suppress(FileExistsError):
                    mark.touch(exist_ok=False)
                    os._exit(1)

    return Killer()


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.exhaustive
def test_a_worker_that_is_killed_mid_run_changes_nothing(own_client, tmp_path, stream):
    table, how = awkward(), {"methods": STREAMED[:11], "fold": "fold"}
    own_client.register_plugin(killer(tmp_path / "killed"), name="killer")
    found = uc.compare(write(table, tmp_path / "t"), "y", stream=stream, client=own_client, **how)
    assert (tmp_path / "killed").exists()
    assert_same_comparison(found, uc.compare(table, "y", **how), table)


@pytest.mark.exhaustive
@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize("task", [12, 5])
def test_a_worker_that_is_killed_in_a_pass_changes_no_likelihood(
    own_client, tmp_path, response, task
):
    table, lasso = policies(), uc.Lasso(grid=[0.1, 0.01, 0.001])
    how = {"methods": [uc.Pairwise(grid=[0, 1]), "linear", lasso], **RESPONSES[response]}
    own_client.register_plugin(killer(tmp_path / "killed", task), name="killer")
    found = uc.compare(write(table, tmp_path / "t"), stream=True, client=own_client, **how)
    assert (tmp_path / "killed").exists()
    assert_same_comparison(found, uc.compare(table, **how), table, 1e-6)
    assert_same_comparison(found, uc.compare(tmp_path / "t", stream=True, **how), table, 1e-6)


@pytest.mark.exhaustive
def test_work_that_kills_every_worker_is_reported(own_client):
    here = os.getpid()
    with pytest.raises(uc.InputError, match="cluster gave up"):
        uc.bootstrap(
            np.arange(9.0),
            lambda x: x.mean() if os.getpid() == here else os._exit(1),
            replicates=10,
            client=own_client,
        )


def test_a_fault_that_a_worker_finds_comes_back_as_it_is(client, tmp_path):
    numbers(9).with_columns(b=np.inf).write_parquet(write(numbers(), tmp_path) / "z.parquet")
    with pytest.raises(uc.InputError, match=r"z.parquet': 'b' is not finite") as caught:
        uc.fit(tmp_path, "y", stream=True, client=client)
    assert caught.value.hint.startswith("Values must be finite")
    numbers(9).drop("b").write_parquet(tmp_path / "z.parquet")
    with pytest.raises(uc.InputError, match=r"z.parquet' lacks 'b'"):
        uc.fit(tmp_path, "y", stream=True, client=client)


@pytest.mark.parametrize(
    "command",
    [
        "compare t --target y --methods linear,spline --stream",
        "fit t --target y --method tree",
        "bootstrap t --column a --replicates 100",
        "lab curse --p 3 --repetitions 4",
    ],
)
@pytest.mark.exhaustive
def test_the_command_line_takes_a_scheduler(client, ucurve, tmp_path, command):
    write(numbers(500), tmp_path / "t")
    before = tasks_done(client)
    run = ucurve(*command.split(), "--json", "--scheduler", client.scheduler.address)
    assert tasks_done(client).sum() > before.sum()
    assert json.loads(run.out) == json.loads(ucurve(*command.split(), "--json").out)


def test_an_unreachable_scheduler_is_named(ucurve, monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        run = ucurve("compare", "--example", "diabetes", "--scheduler", address)
    assert run.code == 2
    assert f"Can't reach a Dask scheduler at '{address}'" in run.err


def test_a_scheduler_without_workers_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 0.5)
    with start(0) as empty, pytest.raises(uc.InputError, match="no workers"):
        uc.fit(numbers(), "y", client=empty.scheduler_address)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(uc.InputError, match=r"pip install 'ucurve\[dask\]'"):
        uc.fit(numbers(), "y", client="tcp://127.0.0.1:8786")


def test_the_memory_manager_leaves_each_worker_its_copy(client):
    with cluster.cluster(client):
        assert list(cluster.spread(getattr, 3, ["real"] * 4)) == [3] * 4
        client.amm.run_once()
        time.sleep(0.5)
        (holders,) = client.who_has([cluster._connection.get().handle]).values()
    assert len(holders) == 2


@pytest.mark.exhaustive
def test_a_cluster_may_scale_up_from_no_workers():
    with start(0) as empty, Client(empty, set_as_default=False) as connected:
        empty.adapt(minimum=0, maximum=1, wait_count=1_000)
        clustered = uc.fit(numbers(), "y", "ridge", client=connected)
    assert clustered.to_dict() == uc.fit(numbers(), "y", "ridge").to_dict()
