"""A program that runs its arguments as cells in a real Jupyter kernel, and prints what each showed, as JSON."""

import json
import sys

from jupyter_client.manager import KernelManager


def run_cell(client, code):
    shown = {"text": "", "html": "", "error": None}

    def note(message):
        content = message["content"]
        shown["text"] += content.get("text", "") + content.get("data", {}).get("text/plain", "")
        shown["html"] += content.get("data", {}).get("text/html", "")

    # The kernel would otherwise abort a cell that arrives just after an error.
    reply = client.execute_interactive(code, output_hook=note, timeout=300, stop_on_error=False)["content"]
    if reply["status"] != "ok":
        shown["error"] = f"{reply.get('ename')}: {reply.get('evalue')}"
    return shown


def main():
    manager = KernelManager(transport="ipc")
    manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager.start_kernel(stdout=sys.stderr)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=300)
        print(json.dumps([run_cell(client, code) for code in sys.argv[1:]]))
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


if __name__ == "__main__":
    main()
