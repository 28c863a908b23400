"""In a checkout, a running process follows the files, as a notebook needs."""

import pytest

from tests.support import FILL, script


@pytest.mark.parametrize("is_built", [False, True])
def test_an_edit_shows_at_the_next_load(work, cpu, is_built):
    work.declare("package = 'pkg'", "", f'#include "h.h"\n{FILL}')
    work.write({"pkg/__init__.py": "", "cl/h.h": "#define VALUE 1"}).cli("init")
    if is_built:
        work.build("host")
    assert work.python(script("runtime/edit_and_load_again")) == [1, 2, 20]
