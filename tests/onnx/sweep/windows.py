"""Pools, convolutions and resampling."""

import numpy as np

from tests.onnx.sweep.case import Fixed, floats, integers, ints, node, some, text

POOLS = ["MaxPool", "AveragePool", "LpPool"]


def images(channels=2):
    return [floats(1, channels, 7, 8), floats(2, channels, 7, 5), floats(1, channels, 7, 13)]


def pools_that_round_up():
    for options in some(
        36,
        op=POOLS,
        kernel_shape=[[2, 3], [3, 2]],
        strides=[[2, 2], [3, 1], [2, 4]],
        pads=[[0, 0, 0, 0], [1, 1, 1, 1], [0, 1, 1, 0]],
        dilations=[[1, 1], [2, 1]],
        ceil_mode=[0, 1],
        is_open=[False, True],
    ):
        x = images() if options.pop("is_open") else floats(1, 2, 7, 8)
        yield node(options.pop("op"), x, **options)
    for options in some(6, ceil_mode=[0, 1], pads=[[1, 1, 1, 1], [1, 0, 0, 1]], strides=[[2, 3]]):
        yield node("AveragePool", images(), kernel_shape=[3, 3], count_include_pad=1, **options)
    for order in 0, 1:
        window = {"kernel_shape": [2, 3], "strides": [2, 2], "pads": [1, 0, 0, 1]}
        yield node("MaxPool", images(), outputs=2, storage_order=order, **window)


def automatic_padding():
    for options in some(
        24,
        op=[*POOLS, "Conv"],
        auto_pad=["SAME_UPPER", "SAME_LOWER", "VALID"],
        kernel_shape=[[2, 3], [4, 4]],
        strides=[[1, 1], [2, 2], [2, 3]],
    ):
        op = options.pop("op")
        weights = [Fixed(floats(3, 2, *options["kernel_shape"]))] if op == "Conv" else []
        yield node(op, images(), *weights, **options)


def convolutions():
    for options in some(
        16,
        pads=[[0, 1, 2, 3], [3, 0, 0, 1]],
        strides=[[1, 1], [2, 3]],
        dilations=[[1, 1], [2, 1]],
        group=[1, 2, 4],
    ):
        weights = Fixed(floats(8, 4 // options["group"], 3, 2))
        yield node("Conv", images(4), weights, Fixed(floats(8)), auto_pad="NOTSET", **options)
    yield node("Conv", [floats(1, 3, 9), floats(2, 3, 4)], floats(5, 3, 4), pads=[2, 0])
    yield node("Conv", floats(1, 2, 4, 5, 6), floats(3, 2, 2, 3, 1), pads=[0, 1, 2, 1, 0, 0])


def transposed_convolutions():
    for options in some(
        20,
        group=[1, 2],
        dilations=[[1, 1], [2, 1]],
        strides=[[2, 2], [3, 2]],
        pads=[[0, 0, 0, 0], [1, 0, 2, 1]],
        output_padding=[[0, 0], [1, 1]],
        is_open=[False, True],
    ):
        x = images(4) if options.pop("is_open") else floats(1, 4, 3, 4)
        bias = Fixed(floats(3 * options["group"]))
        yield node("ConvTranspose", x, Fixed(floats(4, 3, 3, 2)), bias, **options)
    x, weights = floats(1, 2, 4, 5), Fixed(floats(2, 3, 3, 3))
    for mode in "SAME_UPPER", "SAME_LOWER":
        yield node("ConvTranspose", x, weights, strides=[2, 2], auto_pad=mode)
    yield node("ConvTranspose", x, weights, strides=[2, 2], output_shape=[8, 10])
    yield node("ConvTranspose", floats(1, 2, 5), floats(2, 1, 4), strides=[3], pads=[1, 2])


def padding_before_a_window():
    for op in "MaxPool", "AveragePool", "LpPool":
        for mode in "constant", "reflect", "edge":
            yield text(
                f"""p = Pad <mode = "{mode}"> (x, pads)
                y = {op} <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 0, 0, 1]> (p)""",
                "y",
                x=-np.abs(floats(1, 2, 5, 6)),
                pads=ints(0, 0, 1, 2, 0, 0, 2, 1),
            )
    for fill, pads in (0, (0, 0, 1, 1, 0, 0, 1, -1)), (1.5, (0, 0, 1, 1, 0, 0, 1, 1)):
        yield text(
            "p = Pad(x, pads, fill) y = Conv(p, w)",
            "y",
            x=images(),
            pads=ints(*pads),
            fill=Fixed(np.float32(fill)),
            w=Fixed(floats(3, 2, 3, 3)),
        )


def resizes():
    modes = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    kinds = [{"mode": "nearest", "nearest_mode": rounding} for rounding in roundings]
    kinds += [{"mode": "linear"}, {"mode": "cubic"}, {"mode": "cubic", "exclude_outside": 1}]
    for options in some(48, kind=kinds, place=modes, sizes=[(8, 12), (2, 3), (1, 9), (7, 4)]):
        attributes = options["kind"] | {"coordinate_transformation_mode": options["place"]}
        sizes = ints(1, 2, *options["sizes"])
        yield node("Resize", floats(1, 2, 4, 6), None, None, sizes, **attributes)
    for mode in "nearest", "linear", "cubic":
        for scales in (2, 2), (0.5, 1.5):
            yield node("Resize", images(), None, Fixed(np.float32([1, 1, *scales])), mode=mode)
        sizes = [np.int64([1, 2, 3, 12]), np.int64([1, 2, 8, 5])]
        yield node("Resize", floats(1, 2, 4, 6), None, None, sizes, mode=mode)
    for mode in "linear", "cubic":
        yield node(
            "Resize", floats(1, 2, 9, 8), None, None, ints(1, 2, 4, 3), mode=mode, antialias=1
        )
    for mode in "nearest", "linear":
        scales = Fixed(np.float32([1, 1, 2, 3]))
        yield node("Resize", floats(1, 2, 4, 6), scales, mode=mode, opset=10)
        yield node("Upsample", floats(1, 2, 4, 6), scales, mode=mode, opset=9)


def sampling():
    for options in some(
        18,
        mode=["nearest", "linear", "cubic"],
        padding_mode=["zeros", "border", "reflection"],
        align_corners=[0, 1],
    ):
        yield node("GridSample", floats(2, 3, 4, 5), floats(2, 3, 6, 2), **options)
    boxes = np.float32([[0, 0, 4, 5], [1.5, 0.5, 7, 3]])
    for ratio in 1, 2:
        places = np.int64([1, 0])
        sizes = {"output_height": 2, "output_width": 3, "sampling_ratio": ratio}
        yield node("RoiAlign", floats(2, 3, 7, 8), boxes, places, **sizes)


def integer_convolutions():
    x = integers(0, 256, 1, 4, 5, 6, dtype=np.uint8)
    weights = Fixed(integers(0, 256, 6, 2, 3, 3, dtype=np.uint8))
    zero, other = Fixed(np.uint8(131)), Fixed(np.uint8(7))
    yield node("ConvInteger", x, weights, zero, other, group=2, pads=[1, 0, 2, 1])
    scale, wide = Fixed(np.float32(1 / 64)), Fixed(np.float32(1))
    bias = Fixed(integers(-999, 999, 6, dtype=np.int32))
    operands = x, scale, zero, weights, scale, other, wide, zero, bias
    yield node("QLinearConv", *operands, group=2, pads=[1, 1, 1, 1])


KINDS = [
    pools_that_round_up,
    automatic_padding,
    convolutions,
    transposed_convolutions,
    padding_before_a_window,
    resizes,
    sampling,
    integer_convolutions,
]
