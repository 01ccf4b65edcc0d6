workspace(name = "hone")

load("//third_party:conda.bzl", "conda_repositories")
load("//third_party:offline.bzl", "offline_stand_ins")

offline_stand_ins()

conda_repositories()

register_toolchains("@conda_cc//:all", "@conda_cc_aarch64//:all")
