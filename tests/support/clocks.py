import importlib.metadata

import freezegun


def freeze_time(day):
    """freezegun reads every attribute of every module, which makes lazy packages import all that
    they have. Those that an earlier test loaded are of no concern here."""
    others = importlib.metadata.packages_distributions()
    ignored = [name for name in others if not "pytest_agentsafety".startswith(name)]
    return freezegun.freeze_time(day, ignore=ignored)
