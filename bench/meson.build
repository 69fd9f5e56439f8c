# The programs that the benchmarks run.
programs = ['calls', 'drain_bench', 'gaps', 'locking', 'many_samples', 'recursion', 'tasks', 'timed', 'unwind_bench']
foreach name : programs
  executable(name, name + '.c', dependencies: core)
endforeach
