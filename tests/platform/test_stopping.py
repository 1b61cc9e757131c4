import subprocess
import sys

STUCK = """
import os, signal, threading
from twincore.interfaces import stopping

stopping.DEADLINE_SECONDS = 0.2
stopping.Stopping()
threading.Thread(target=threading.Event().wait).start()
os.kill(os.getpid(), signal.SIGTERM)
threading.Event().wait()
"""


def test_a_process_whose_work_will_not_stop_ends_at_the_deadline():
    ended = subprocess.run([sys.executable, "-c", STUCK], capture_output=True, timeout=60)
    assert ended.returncode == 1 and b"still under way" in ended.stderr
