"""Checks that each row part's factors (P) and ratings are on the NUMA node whose threads process them.

Without --qemu, the tool checks this machine. With --qemu, it boots a two-node virtual machine that mounts this file
system read-only, and runs the check there. That verifies page placement, and does not measure speed.

--qemu needs qemu-system-x86_64, a static busybox, and a directory with a Linux kernel that has 9p and virtio as
modules. On Debian 12:

    apt-get install qemu-system-x86 busybox-static
    apt-get download $(apt-cache depends linux-image-amd64 | awk '/Depends/ {print $2}')
    dpkg -x linux-image-*.deb kernel
    python tools benchmarks.numa --qemu kernel
"""

import argparse
import mmap
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import lasgd
from benchmarks.internals import train_row_factor_storage
from harness import TOOLS_DIRECTORY
from harness.arguments import create_parser, parse_arguments
from harness.report import Report, Row
from lasgd.layout.memory import HUGE_PAGE_BYTES
from lasgd.runtime.arrays import Array
from lasgd.runtime.numa import get_page_nodes, read_node_cpus

TITLE = "Pages on their row part's node"
MISPLACED_COLUMN = "misplaced, excluding boundaries"
SUCCESS_MESSAGE = "placement is correct"
# Each module is listed after its dependencies.
KERNEL_MODULES = (
    "virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci netfs fscache 9pnet 9pnet_virtio 9p"
)
INIT_SCRIPT = """#!/busybox sh
for module in {modules}; do /busybox insmod /$module.ko; done
/busybox mkdir /host
/busybox mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 host /host
/busybox mount -t proc proc /host/proc
/busybox mount -t sysfs sys /host/sys
/busybox mount -t devtmpfs dev /host/dev
export OMP_PROC_BIND=spread OMP_PLACES=cores OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE=1
/busybox chroot /host {command}
/busybox poweroff -f
"""


def summarize_placement(name: str, page_nodes: Array, part_byte_offsets: Array, part_nodes: Array) -> Row:
    """Compare the node of each page of an array with the node of the part that the page belongs to.

    A huge page that spans parts of two nodes is necessarily misplaced for one of them, so it is not an error.
    """
    page_offsets = np.arange(len(page_nodes)) * mmap.PAGESIZE
    expected_nodes = part_nodes[np.searchsorted(part_byte_offsets, page_offsets, "right") - 1]
    node_boundaries = part_byte_offsets[1:-1][np.diff(part_nodes) != 0]
    is_at_boundary = np.isin(page_offsets // HUGE_PAGE_BYTES, node_boundaries // HUGE_PAGE_BYTES)
    return {
        "array": name,
        "pages": len(page_nodes),
        **{f"on node {node}": int(np.count_nonzero(page_nodes == node)) for node in read_node_cpus()},
        "correct, %": 100 * float(np.mean(page_nodes == expected_nodes)),
        MISPLACED_COLUMN: int(np.count_nonzero((page_nodes != expected_nodes) & ~is_at_boundary)),
    }


def check_this_machine(arguments: argparse.Namespace) -> None:
    report = Report(arguments)
    users, items = np.divmod(np.arange(200_000 if arguments.quick else 3_000_000) * 97, 997)
    plan = lasgd.Layout().plan(lasgd.Ratings(users, items, items % 5), factors=32)
    entries, part_nodes = plan._blocks.entries, plan._blocks.row_nodes
    used_nodes = sorted(set(part_nodes.tolist()))
    byte_offsets = plan._blocks.offsets[:: plan.grid[1]] * entries.itemsize
    rows = [summarize_placement("ratings", get_page_nodes(entries), byte_offsets, part_nodes)]
    # A plan may be reused with fewer threads, and P must still be on the same nodes as its ratings.
    for threads in sorted({arguments.threads, max(len(used_nodes), arguments.threads * 3 // 4)}):
        storage = train_row_factor_storage(plan, threads)
        byte_offsets = plan._rows.slot_offsets * storage.strides[0]
        rows.append(summarize_placement(f"P, {threads} threads", get_page_nodes(storage), byte_offsets, part_nodes))
    report.add_table(TITLE, rows)
    report.plot_bars(TITLE, ["array"], [f"on node {node}" for node in read_node_cpus()])
    if misplaced_count := sum(row[MISPLACED_COLUMN] for row in rows):
        raise SystemExit(f"{misplaced_count:,} pages are misplaced; the row parts are on nodes {used_nodes}")
    if len(used_nodes) < arguments.nodes:
        raise SystemExit(f"the row parts must be on at least {arguments.nodes} nodes, got nodes {used_nodes}")
    print(f"\n{SUCCESS_MESSAGE}, on {len(used_nodes)} of {len(read_node_cpus())} nodes")


def build_initrd(kernel_directory: Path, output_directory: Path) -> Path:
    """Build an initial RAM disk that mounts the host's file system and runs the check, and return its path."""
    command = shlex.join([sys.executable, str(TOOLS_DIRECTORY), "benchmarks.numa", "--threads", "4", "--nodes", "2"])
    shutil.copy(shutil.which("busybox") or "busybox", output_directory / "busybox")
    for module in KERNEL_MODULES.split():
        shutil.copy(next(kernel_directory.rglob(f"{module}.ko")), output_directory)
    (output_directory / "init").write_text(INIT_SCRIPT.format(modules=KERNEL_MODULES, command=command))
    (output_directory / "init").chmod(0o755)
    file_names = "\n".join(path.name for path in output_directory.iterdir()).encode()
    process = subprocess.run(
        ["./busybox", "cpio", "-oH", "newc"], input=file_names, cwd=output_directory, capture_output=True, check=True
    )
    (initrd_path := output_directory / "initrd").write_bytes(process.stdout)
    return initrd_path


def check_virtual_machine(kernel_directory: Path) -> None:
    command = ["qemu-system-x86_64", "-cpu", "max", "-m", "2G", "-smp", "4,sockets=2", "-nographic", "-no-reboot"]
    for node in (0, 1):
        command += ["-object", f"memory-backend-ram,id=memory{node},size=1G"]
        command += ["-numa", f"node,nodeid={node},cpus={2 * node}-{2 * node + 1},memdev=memory{node}"]
    command += ["-nic", "none"]
    command += ["-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"]
    command += ["-kernel", str(next(kernel_directory.rglob("vmlinuz*")))]
    # Automatic NUMA balancing would migrate misplaced pages before the check could detect them.
    command += ["-append", "console=ttyS0 quiet loglevel=0 panic=-1 numa_balancing=disable"]
    with tempfile.TemporaryDirectory() as directory:
        command += ["-initrd", str(build_initrd(kernel_directory, Path(directory)))]
        console_output = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=1800, check=True
        ).stdout
    print(console_output[max(console_output.find("QEMU"), 0) :])
    if SUCCESS_MESSAGE not in console_output:
        raise SystemExit("the check failed in the virtual machine")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--qemu", type=Path, metavar="KERNEL_DIRECTORY", help="run the check in a virtual machine")
    parser.add_argument("--nodes", type=int, default=1, help="fail unless the row parts use at least this many nodes")
    arguments = parse_arguments(parser)
    if arguments.qemu:
        check_virtual_machine(arguments.qemu)
    else:
        check_this_machine(arguments)
