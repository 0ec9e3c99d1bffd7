"""A helper that runs a single task on an engine."""


def run_task(engine, task):
    [(_, result)] = engine.run_tasks(iter([(None, task)]))
    return result
