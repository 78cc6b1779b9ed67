# Leaks from a function, a generator, a thread and the module, beside a busier line that does not.
import threading

import hpcdiag

kept = [None] * 4000


def größe(slot):
    kept[slot] = bytes(5000)  # in a function


def generate():
    for slot in range(1000, 2000):
        kept[slot] = bytes(5000)  # in a generator
        yield


@hpcdiag.region("worker")
def work(slot):
    kept[slot] = bytes(5000)  # in a thread


generator = generate()
for step in range(40):
    with hpcdiag.region("step"):
        temporaries = [bytes(100) for _ in range(300)]
        kept[3000 + step] = bytes(100)  # one small object
        del temporaries
        größe(step)
        next(generator)
    thread = threading.Thread(target=work, args=(2000 + step,))
    thread.start()
    thread.join()
