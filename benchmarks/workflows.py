"""An everyday workflow for each of six packages from PyPI.

Each function imports its package, and gives a function that does the work on data of
about `size` squared elements and returns arrays. None of the packages is changed.
"""

import numpy as np


def _image(size):
    y, x = np.mgrid[:size, :size] / 12
    noise = np.random.default_rng(0).random((size, size))
    return np.float32(100 * (np.sin(x) * np.cos(y / 1.5)) ** 2 + 10 * noise)


def pyopencl(size):
    import pyopencl as cl
    from pyopencl import algorithm, array, clmath, clrandom
    from pyopencl.elementwise import ElementwiseKernel
    from pyopencl.reduction import ReductionKernel

    def work():
        context = cl.create_some_context(interactive=False)
        queue = cl.CommandQueue(context)
        x = array.to_device(queue, _image(size).ravel())
        noise = clrandom.PhiloxGenerator(context, seed=1).uniform(
            queue, x.shape, np.float32
        )
        y = clmath.sqrt(abs(2 * x - noise)) / clmath.exp(noise)
        clip = ElementwiseKernel(
            context, "float *x, float top", "x[i] = min(x[i], top)", "clip"
        )
        clip(y, 9)
        spread = ReductionKernel(
            context, np.float32, "0", "a + b", "x[i] * x[i]", "float *x"
        )
        keys = (y * 1000).astype(np.int32)
        chosen, count, _ = algorithm.copy_if(keys, "ary[i] > 4000")
        sort = algorithm.RadixSort(context, "int *keys", "keys[i]", ["keys"])
        (ordered,), _ = sort(keys, key_bits=16)
        sums = [array.sum(y), array.dot(x, y), array.max(y), array.min(keys), spread(y)]
        lists = [y, array.cumsum(keys & 3), chosen[: int(count.get())], ordered]
        return [result.get() for result in (*sums, *lists)]

    return work


def silx(size):
    from silx.opencl.codec.byte_offset import ByteOffset
    from silx.opencl.convolution import Convolution
    from silx.opencl.image import ImageProcessing
    from silx.opencl.medfilt import MedianFilter2D
    from silx.opencl.sift import SiftPlan
    from silx.opencl.sparse import CSR
    from silx.opencl.statistics import Statistics

    def work():
        image = _image(size)
        median = MedianFilter2D(image.shape, (5, 5)).medfilt2d(image)
        smooth = Convolution(image.shape, np.float32([1, 4, 6, 4, 1]) / 16)(median)
        summary = Statistics(template=image)(smooth)
        processing = ImageProcessing(template=image)
        counts, _ = processing.histogram(smooth, nbins=64, range=(0, 110))
        sparse = CSR(image.shape).sparsify(np.where(image > 80, image, 0))
        codec = ByteOffset(dec_size=image.size)
        decoded = codec.decode(codec.encode_to_bytes(np.int32(image))).get()
        keypoints = SiftPlan(template=image).keypoints(image)
        return [smooth, summary, counts, sparse[2], decoded, len(keypoints)]

    return work


def pyfai(size):
    from pyFAI.detectors import Detector
    from pyFAI.integrator.azimuthal import AzimuthalIntegrator

    def work():
        image, bins, middle = _image(size), size // 2, size * 0.5e-4
        detector = Detector(1e-4, 1e-4, max_shape=image.shape)
        integrator = AzimuthalIntegrator(
            0.1, middle, middle, detector=detector, wavelength=1e-10
        )
        methods = [("bbox", "csr"), ("bbox", "lut"), ("no", "histogram")]
        results = [
            integrator.integrate1d(image, bins, method=(*m, "opencl")) for m in methods
        ]
        results.append(
            integrator.integrate2d(image, bins, 36, method=("bbox", "csr", "opencl"))
        )
        clipping = {"method": ("no", "csr", "opencl"), "error_model": "azimuthal"}
        results.append(integrator.sigma_clip(image, npt=bins, **clipping))
        return [result.intensity for result in results]

    return work


def gputools(size):
    import gputools
    from gputools.convolve.median_filter import median_filter

    def work():
        image, edge = _image(size), size // 6
        volume = np.resize(image, (edge, edge, edge))
        return [
            gputools.convolve(image, np.ones((5, 5), np.float32) / 25),
            gputools.gaussian_filter(volume, 2),
            gputools.max_filter(image, 5),
            gputools.uniform_filter(volume, 3),
            median_filter(image, 3),
            gputools.denoise.bilateral2(image, 3, 20),
            gputools.denoise.nlm2(image, 10, 2, 3),
            gputools.scale(volume, 0.5),
            gputools.rotate(volume, (1, 0, 0), 0.3),
            gputools.perlin2(image.shape, (1, 1)),
            gputools.fftshift(image),
        ]

    return work


def pyclesperanto(size):
    import pyclesperanto_prototype as cle

    def work():
        image = cle.push(_image(size))
        flat = cle.top_hat_box(
            cle.gaussian_blur(image, sigma_x=1, sigma_y=1), radius_x=15, radius_y=15
        )
        labels = cle.connected_components_labeling_box(cle.threshold_otsu(flat))
        grown = cle.dilate_labels(cle.exclude_labels_on_edges(labels), radius=2)
        results = [flat, grown, cle.detect_label_edges(grown), cle.sobel(image)]
        return [cle.pull(result) for result in results]

    return work


def sasmodels(size):
    from sasmodels.core import load_model
    from sasmodels.direct_model import call_kernel

    def work():
        q = np.logspace(-3, -0.5, size)
        models = {
            "sphere": "radius",
            "cylinder": "length",
            "core_shell_ellipsoid": "thick_shell",
        }
        return [
            call_kernel(
                load_model(name, platform="ocl").make_kernel([q]),
                {f"{varied}_pd": 0.1, f"{varied}_pd_n": 15},
            )
            for name, varied in models.items()
        ]

    return work


def reikna_fft(size):
    """gputools' transforms, whose text reikna generates for each shape."""
    import gputools

    def work():
        image = _image(size)
        volume = np.resize(image, (size // 8,) * 3).astype(np.complex64)
        spectra = [gputools.fft(image.astype(np.complex64)), gputools.fft(volume)]
        return [abs(result) for result in (*spectra, gputools.fft_convolve(image, image))]

    return work


def xtrack(size):
    import xobjects
    import xtrack

    def work():
        cell = [
            *(xtrack.Drift(length=2), xtrack.Multipole(knl=[0, 0.3])),
            *(xtrack.Drift(length=2), xtrack.Multipole(knl=[0, -0.3, 0.1])),
        ]
        line, context = xtrack.Line(elements=cell), xobjects.ContextPyopencl()
        line.particle_ref = xtrack.Particles(p0c=6.5e12)
        line.build_tracker(_context=context)
        particles = line.build_particles(x=np.linspace(0, 1e-3, size), _context=context)
        line.track(particles, num_turns=100)
        return [context.nparray_from_context_array(particles.x)]

    return work
