"""A seeded sample of the generated faults and twins. `tools/dev bench misuse` runs many more."""

from support.misuse.trials import Program, all_trials, programs_of, sample

SEED = 1
FAULTY_OF_EACH_RULE = 2
TWINS_OF_EACH_RULE = 4


def programs(hpcdiag, mpi, each_rule, optimization):
    for trials in programs_of(sample(all_trials(mpi.name), each_rule, SEED)):
        yield trials, Program(trials, mpi, hpcdiag, optimization)


def test_each_fault_is_found_on_its_line(hpcdiag, mpi):
    missed = {str(trial): got
              for trials, program in programs(hpcdiag, mpi, FAULTY_OF_EACH_RULE, "-O2")
              for trial, got in zip(trials, program.misses()) if got}
    assert missed == {}


def test_no_twin_gets_a_false_alarm(hpcdiag, mpi):
    alarms = {str(trial): got
              for trials, program in programs(hpcdiag, mpi, TWINS_OF_EACH_RULE, "-O0")
              for trial, got in zip(trials, program.false_alarms()) if got}
    assert alarms == {}
