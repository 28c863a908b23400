"""The file that `clkernels init` writes has the real loader's interface."""

import importlib
import importlib.util
import inspect
import sys

import pytest

from setuptools_clkernels import runtime
from setuptools_clkernels.build import stand_in


def shape(function):
    parameters = inspect.signature(function).parameters.values()
    return [(own.name, own.kind, own.default) for own in parameters]


def test_it_has_the_same_names():
    assert sorted(stand_in.__all__) == sorted(runtime.__all__)


@pytest.mark.parametrize("name", sorted(set(runtime.__all__) - {"Program"}))
def test_each_name_means_the_same(name):
    real = getattr(runtime, name)
    own = getattr(stand_in, name)
    assert own.__module__ == stand_in.__name__
    if inspect.isclass(real):
        assert [base.__name__ for base in own.__mro__] == [b.__name__ for b in real.__mro__]
        assert getattr(own, "_fields", None) == getattr(real, "_fields", None)
    else:
        assert shape(own) == shape(real)


def test_in_a_checkout_its_errors_are_the_real_loaders(work, use_driver):
    work.declare("package = 'pkg'").write({"pkg/__init__.py": ""}).cli("init")
    use_driver("none")
    code = """
        try:
            load_kernel("fill")
        except (SourceError, UnknownKernelError):
            answer("another class")
        except NoDeviceError:
            answer("caught")
    """
    assert work.python(code) == "caught"


def test_it_loads_in_a_package_directly_under_the_root(monkeypatch):
    monkeypatch.setitem(sys.modules, "setuptools_clkernels", None)
    name = "app._clkernels"
    module = importlib.util.module_from_spec(importlib.util.spec_from_loader(name, None))
    module.__file__ = "/app/_clkernels/__init__.py"
    monkeypatch.setitem(sys.modules, name, module)
    exec(inspect.getsource(stand_in), vars(module))
    assert module.origin(None).format == "source"
