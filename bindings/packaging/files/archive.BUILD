"""The unpacked archive as a Bazel repository. Load hone_model from hone.bzl."""

load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

alias(
    name = "program",
    actual = "bin/hone",
)

filegroup(
    name = "libraries",
    srcs = glob(["lib/hone/*"]),
)

cc_library(
    name = "api",
    hdrs = ["include/hone.h"],
    includes = ["include"],
)
