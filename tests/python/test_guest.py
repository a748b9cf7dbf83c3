"""The package leaves its host's process as it found it. Each test has a process of its own."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import lvzoo


def python(source, **environment):
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, env=os.environ | environment)


def test_global_state_is_as_it_was():
    source = """
import locale, re, signal, threading, torch

torch.manual_seed(5)
torch.set_num_threads(2)
torch.set_default_dtype(torch.float64)

def state():
    in_new_thread = []
    thread = threading.Thread(target=lambda: in_new_thread.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    denormals = (torch.full([1 << 20], 1e-30, dtype=torch.float32) * 1e-10).count_nonzero().item()
    caught = int(re.search(r"SigCgt:\\s*(\\w+)", open("/proc/self/status").read())[1], 16)
    return (torch.get_rng_state().tolist(), torch.initial_seed(), torch.get_num_threads(), in_new_thread, denormals,
            torch.get_default_dtype(), torch.is_grad_enabled(), signal.getsignal(signal.SIGINT), caught,
            locale.setlocale(locale.LC_ALL))

before = state()
assert before[4] == 1 << 20
import lvzoo

@lvzoo.register("noisy")
class Noisy(lvzoo.Strategy):
    def objective(self, step):
        drawn = step.draw_and_score()
        return drawn.with_elbo(drawn.log_p * torch.rand([]))

with torch.no_grad():
    for threads in (1, 2):
        run = lvzoo.train(model="sbn", inference="noisy", data="digits", epochs=1, threads=threads)
        assert state()[:6] == before[:6]
run.export("run.pt")
lvzoo.compare(model="sbn", inference=["noisy", "rws"], data="digits", epochs=1, seeds=1)
assert state() == before
assert "libmpi" not in open("/proc/self/maps").read()
"""
    done = python(source, PMI_RANK="0", PMI_SIZE="2")
    assert done.returncode == 0, done.stderr


def test_ctrl_c_ends_a_call_at_once_while_other_threads_run_and_leaves_a_checkpoint():
    source = """
import signal, threading, time, lvzoo
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
ticks = []
threading.Thread(target=lambda: [ticks.append(time.sleep(0.01)) for _ in range(9999)], daemon=True).start()
try:
    lvzoo.train(model="sbn", inference="rws", data="digits", steps=10**8, checkpoint_seconds=0.5, out="run")
except KeyboardInterrupt:
    print(len(ticks), flush=True)
"""
    process = subprocess.Popen(
        [sys.executable, "-c", source], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    try:
        assert any(line.startswith("train") and "valid nll" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        sent = time.monotonic()
        assert int(process.stdout.readline()) > 100
        assert time.monotonic() - sent < 2
    finally:
        process.kill()
    assert not Path("run/result.json").exists()
    assert lvzoo.resume("run", steps=1).result["steps"] > 100


def test_another_pytorch_is_a_clear_error():
    done = python("import torch; torch.__version__ = '2.3.0'; import lvzoo")
    assert "ImportError: lvzoo was built for PyTorch" in done.stderr and "this is PyTorch 2.3.0" in done.stderr
