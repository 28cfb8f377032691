"""Builds the package from settings.ini, which nbdev reads too."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]

setup(
    name=settings["lib_name"],
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    keywords=settings["keywords"].split(),
    author=settings["author"],
    license=settings["license"],
    python_requires=f">={settings['min_python']}",
    packages=find_packages(include=["spectral_ssnc*"]),
    package_data={"spectral_ssnc": ["py.typed", "report/page.html"]},
    install_requires=settings["requirements"].split(),
    extras_require={
        extra: settings[f"{extra}_requirements"].split() for extra in ("studies", "cluster", "text", "postgres", "dev")
    },
    entry_points={
        "console_scripts": settings["console_scripts"].split(),
        "nbdev": ["spectral_ssnc=spectral_ssnc._modidx:d"],
    },
)
