"""Has CMake build the library that the Python module loads. The rest is in pyproject.toml."""

import os
import re
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithCMake(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        return fullname.replace(".", "/") + ".so"

    def build_extension(self, ext: Extension) -> None:
        build = self.build_temp
        subprocess.check_call(["cmake", "-S", ".", "-B", build, "-DBUILD_TESTING=OFF",
                               "-DSHMQ_BUILD_TOOLS=OFF", f"-DPython3_EXECUTABLE={sys.executable}"])
        subprocess.check_call(["cmake", "--build", build, "--target", "shmq-python",
                               "--parallel", str(len(os.sched_getaffinity(0)))])
        target = Path(self.build_lib, self.get_ext_filename(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        self.copy_file(str(Path(build, "python", "shmq", target.name)), str(target))


setup(version=re.findall(r"project\(shmq VERSION (\S+)", Path("CMakeLists.txt").read_text())[0],
      ext_modules=[Extension("shmq.libshmq-python", sources=[])],
      cmdclass={"build_ext": BuildWithCMake})
