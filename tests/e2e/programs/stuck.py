"""Rank 0 joins a thread that sleeps from its first instruction on."""
import threading
import time

from mpi4py import MPI


def fetch():
    time.sleep(1000)  # the sleep


if MPI.COMM_WORLD.rank == 0:
    helper = threading.Thread(target=fetch)
    helper.start()
    helper.join()
MPI.COMM_WORLD.Barrier()
