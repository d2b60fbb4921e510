"""watched.py LIBRARY CASE: runs watched.c, built as a library, under a watchdog of Python's or none."""
import ctypes
import faulthandler
import os
import sys
import threading
import time


def watch():
    while not os.path.exists("go"):
        time.sleep(0.05)
    os._exit(7)


if sys.argv[2] == "thread":
    threading.Thread(target=watch).start()
elif sys.argv[2] == "faulthandler":
    faulthandler.dump_traceback_later(3600, exit=True)
else:
    faulthandler.enable()
ctypes.CDLL(sys.argv[1]).main(2, (ctypes.c_char_p * 3)(b"watched", b"none", None))
