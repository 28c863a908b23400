"""Everyday workflows of PyPI packages by which no compiler setting was chosen.

Each function imports its package and does the work, at a size that suits a large GPU.
None of the packages is changed. Do not tune on these.
"""

import struct
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

NAMES = ("boxtree", "gratopy", "nanopyx", "pyebsdindex", "pytissueoptics", "reikna", "xrt")


@cache  # Intel's CPU driver refuses a queue whose context was released
def _context():
    import pyopencl as cl

    return cl.create_some_context(interactive=False)


def _queue():
    import pyopencl as cl

    return cl.CommandQueue(_context())


def _noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def _frames(count, size):
    y, x = np.mgrid[:size, :size] / 9
    return np.float32(100 * (np.sin(x) * np.cos(y)) ** 2) + 10 * _noise(count, size, size)


def boxtree():
    """Sort a cloud of particles into an octree, and find what lies near what."""
    from boxtree import TreeBuilder
    from boxtree.area_query import AreaQueryBuilder, SpaceInvaderQueryBuilder
    from boxtree.traversal import FMMTraversalBuilder
    from pyopencl.array import to_device

    queue, random = _queue(), np.random.default_rng(0)

    def cloud(count):
        axes = np.empty(3, object)
        for axis in range(3):
            axes[axis] = to_device(queue, random.normal(size=count))
        return axes

    tree, _ = TreeBuilder(queue.context)(queue, cloud(2_000_000), max_particles_in_box=60)
    centres, radii = cloud(200_000), to_device(queue, np.full(200_000, 0.05))
    # The package writes the repr of a scalar into a program, and NumPy 2 changed it.
    with np.printoptions(legacy="1.25"):
        FMMTraversalBuilder(queue.context)(queue, tree)
        for query in AreaQueryBuilder, SpaceInvaderQueryBuilder:
            query(queue.context)(queue, tree, centres, radii)
    queue.finish()


def gratopy():
    """Project a stack of slices in both geometries, and reconstruct it."""
    import gratopy
    from pyopencl.array import to_device

    queue = _queue()
    volume = to_device(queue, np.asfortranarray(_frames(8, 512).T))
    fan = {"R": 1000, "RE": 400, "detector_width": 600}
    for geometry, distances in (gratopy.RADON, {}), (gratopy.FANBEAM, fan):
        setting = gratopy.ProjectionSettings(
            queue, geometry, volume.shape, 90, 512, **distances
        )
        sinogram = gratopy.forwardprojection(volume, setting)
        gratopy.backprojection(gratopy.weight_sinogram(sinogram, setting), setting)
    gratopy.conjugate_gradients(sinogram, setting, 1)
    # Total variation fails on a stack, so it gets one large slice, from few views.
    image = to_device(queue, _frames(1, 2048)[0])
    setting = gratopy.ProjectionSettings(queue, gratopy.RADON, image.shape, 8, 2048)
    gratopy.total_variation(gratopy.forwardprojection(image, setting), setting, 100, 2)
    queue.finish()


def nanopyx():
    """Register, denoise and super-resolve a microscope's frames."""
    from nanopyx.core import transform

    def run(name, *arguments, **named):
        """Left to itself, the package picks a back end by earlier timings."""
        method = getattr(transform, name)(verbose=False)
        return method.run(*arguments, run_type="opencl", **named)

    frames, small = _frames(4, 1024), _frames(4, 256)
    for interpolation in "NN", "BC", "CR", "LZ":
        run(f"{interpolation}ShiftAndMagnify", frames[:1], 1.5, -2.5, 2, 2)
        run(f"{interpolation}ShiftScaleRotate", frames, 1.5, -2.5, 1.1, 1.1, 0.2)
    run("NNPolarTransform", frames, (1440, 720), "linear")
    run("Convolution2D", frames, np.full((7, 7), 1 / 49, np.float32))
    run("GradientRobertsCross", frames)
    run("NLMDenoising", small[:1], patch_size=5, patch_distance=5, h=10.0)
    run("Radiality", small, run("CRShiftAndMagnify", small, 0, 0, 4, 4), magnification=4)
    run("eSRRF_ST", small, magnification=4)
    run("eSRRF3D_ST", _frames(16, 128)[None])


def pyebsdindex():
    """Denoise a scan of diffraction patterns, and find their bands."""
    from pyebsdindex.opencl.band_detect_cl import BandDetect
    from pyebsdindex.opencl.nlpar_cl import NLPAR

    rows, edge = 48, 80
    patterns = np.uint8(2 * _frames(rows * rows, edge))
    with tempfile.TemporaryDirectory() as folder:
        scan = Path(folder, "scan.up1")
        header = struct.pack("<4IB2IB2d", 3, edge, edge, 42, 0, rows, rows, 0, 1, 1)
        scan.write_bytes(header + patterns.tobytes())
        denoiser = NLPAR(str(scan), lam=0.9, searchradius=3)
        denoiser.calcsigma_cl(verbose=0)
        denoiser.calcnlpar_cl(fileout=str(Path(folder, "smooth.up1")), verbose=0)
    detector = BandDetect(patDim=(edge, edge), tSigma=2.0, rSigma=1.2)
    detector.backgroundsub = np.float32(patterns.mean(axis=0))
    detector.find_bands(patterns[:1056])


def pytissueoptics():
    """Send photons through a slab of tissue that holds a denser ball."""
    import pytissueoptics as optics
    from pytissueoptics.rayscattering.opencl import CONFIG

    # With no number of work units, the package would search for one by timing.
    CONFIG.AUTO_SAVE = False
    CONFIG.DEVICE_INDEX, CONFIG.N_WORK_UNITS, CONFIG.MAX_MEMORY_MB = 0, 16384, 1024
    tissue = optics.ScatteringMaterial(mu_s=5, mu_a=1, g=0.8, n=1.4)
    lesion = optics.ScatteringMaterial(mu_s=10, mu_a=3, g=0.9, n=1.5)
    slab = optics.Cuboid(4, 4, 2, material=tissue)
    ball = optics.Sphere(0.5, order=1, material=lesion)
    source = optics.DirectionalSource(
        optics.Vector(0, 0, -2), optics.Vector(0, 0, 1), diameter=1, N=100_000, seed=1
    )
    source.propagate(optics.ScatteringScene([slab, ball]), showProgress=False)


def reikna():
    """Spectra, statistics, matrix products and random numbers on large arrays."""
    from reikna import algorithms, cbrng, cluda, dht, fft, linalg

    thread = cluda.ocl_api().Thread(_queue())

    def run(computation, *inputs):
        first, *_ = computation.signature.parameters.values()
        output = thread.empty_like(first.annotation.type)
        computation.compile(thread)(output, *inputs)
        return output

    image = thread.to_device(_noise(2048, 2048))
    field = thread.to_device(np.complex64(_noise(2048, 2048)))
    spectrum = run(fft.FFT(field), field)
    run(fft.FFTShift(spectrum), spectrum)
    signals = thread.to_device(np.complex128(_noise(2048, 1000)))
    run(fft.FFT(signals, axes=(1,)), signals)
    add = algorithms.predicate_sum(np.float32)
    run(algorithms.Transpose(image), image)
    run(algorithms.Reduce(image, add, axes=(1,)), image)
    run(algorithms.Scan(image, add, max_work_group_size=256), image)
    run(linalg.EntrywiseNorm(spectrum), spectrum)
    matrix = thread.to_device(_noise(768, 768))
    run(linalg.MatrixMul(matrix, matrix), matrix, matrix)
    modes = thread.to_device(_noise(4096, 24, 24))
    run(dht.DHT(modes, inverse=True, axes=(1, 2)), modes)
    for name in "uniform_float", "normal_bm", "gamma":
        generator = getattr(cbrng.CBRNG, name)(image, 2, seed=1)
        generator.compile(thread)(thread.to_device(generator.create_counters()), image)
    thread.synchronize()


def xrt():
    """The light of four magnet arrays, off a multilayer and a bent crystal."""
    from xrt.backends.raycing import materials, myopencl, sources

    ring = {"eE": 3.0, "eI": 0.5, "eMin": 3000, "eMax": 9000, "gNodes": 48}
    magnets = {"period": 20, "n": 40, "K": 1.5}
    along = np.linspace(-100, 100, 2001)
    field = np.column_stack([along, 0.8 * np.sin(np.pi * along / 10)])
    arrays = [
        (sources.Undulator(**ring, **magnets), 500_000),
        (sources.Undulator(**ring, **magnets, taper=(0.5, 7)), 20_000),
        (sources.Undulator(**ring, **magnets, R0=20_000), 20_000),
        (sources.SourceFromField(**ring, customField=field), 20_000),
    ]
    random = np.random.default_rng(0)
    for source, rays in arrays:
        source.reset()
        source.build_I_map(
            random.uniform(3000, 9000, rays), *random.normal(0, 2e-5, (2, rays))
        )

    device = myopencl.XRT_CL("materials.cl")
    silicon = materials.Material("Si", rho=2.33)
    tungsten = materials.Material("W", rho=19.3)
    energy, grazing = np.full(200_000, 9000.0), np.linspace(0.002, 0.04, 200_000)
    for geometry in "reflected", "transmitted":
        stack = materials.Multilayer(
            silicon, 27, tungsten, 18, 40, silicon, substThickness=1000, geom=geometry
        )
        stack.get_amplitude(energy, np.sin(grazing), ucl=device)
    crystal = materials.CrystalSi(hkl=(1, 1, 1), t=0.05)
    angles = crystal.get_Bragg_angle(9000) + np.linspace(-5e-5, 1e-4, 10_000)
    crystal.get_amplitude_pytte(energy[:10_000], -np.sin(angles), Ry=5000, ucl=device)
