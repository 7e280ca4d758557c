import graphlib

import grimp
import pytest


@pytest.mark.slow
def test_there_is_none_at_run_time_even_inside_a_function():
    graph = grimp.build_graph(
        "pytest_agentsafety", cache_dir=None, exclude_type_checking_imports=True
    )
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules
