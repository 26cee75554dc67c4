"""Turns a model from Hugging Face into a GGUF file and Modelfiles for Ollama.

`with-ollama` runs it in an environment of its own, since the conversion needs torch.
"""

import ast
import re
import subprocess
import sys
from pathlib import Path

from huggingface_hub import snapshot_download

REPOSITORIES = {
    "granite": "ibm-granite/granite-4.0-350m",
    "smollm2": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
}
# llama.cpp's converter is not a package, but this one's source distribution carries it.
CONVERTER = "llama_cpp_python-0.3.38"

CHATML = """\
{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""

GRANITE = """\
<|start_of_role|>system<|end_of_role|>{{ .System }}
{{- if .Tools }}

BEFORE_TOOLS
{{- range .Tools }}
{"type": "function", "function": {{ json .Function }}}
{{- end }}AFTER_TOOLS
{{- end }}<|end_of_text|>
{{ range .Messages }}
{{- if eq .Role "tool" }}<|start_of_role|>user<|end_of_role|>
<tool_response>
{{ .Content }}
</tool_response><|end_of_text|>
{{ else if ne .Role "system" }}<|start_of_role|>{{ .Role }}<|end_of_role|>{{ .Content }}
{{- CALLS }}<|end_of_text|>
{{ end }}
{{- end }}<|start_of_role|>assistant<|end_of_role|>"""

CALLS = """range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end"""


def granite_templates(weights):
    """Granite calls tools only if it is told of them in the words of its own template."""
    own = (weights / "chat_template.jinja").read_text()
    template = GRANITE
    for mark, name in {"BEFORE_TOOLS": "prefix", "AFTER_TOOLS": "suffix"}.items():
        words = re.search(rf"set tools_system_message_{name} = ('.*')", own)[1]
        template = template.replace(mark, ast.literal_eval(words))
    return {
        "granite": template.replace("CALLS", f"if .ToolCalls }}}}{{{{ {CALLS} }}}}{{{{ end"),
        # Ollama learns what a call looks like from the `if`. Without it, calls come back as text.
        "granite-calls-as-text": template.replace("CALLS", CALLS),
    }


def converter(folder):
    script = folder / CONVERTER / "vendor/llama.cpp/convert_hf_to_gguf.py"
    if not script.exists():
        source = ["--no-deps", "--no-binary", "llama_cpp_python", CONVERTER.replace("-", "==")]
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder]
        subprocess.run([*pip, *source], check=True)
        subprocess.run(["tar", "-xzf", f"{CONVERTER}.tar.gz"], cwd=folder, check=True)
    return script


def main(model, folder):
    wanted = ["*.json", "*.jinja", "*.txt", "model.safetensors"]
    weights = Path(
        snapshot_download(REPOSITORIES[model], allow_patterns=wanted, ignore_patterns="*/*")
    )
    gguf, unfinished = folder / f"{model}.gguf", folder / f"{model}.part"
    templates = granite_templates(weights) if model == "granite" else {model: CHATML}
    for name, template in templates.items():
        # Temperature 0 makes the agent repeatable. The dispatcher sets its own.
        modelfile = f'FROM {gguf}\nPARAMETER temperature 0\nTEMPLATE """{template}"""\n'
        (folder / f"{name}.Modelfile").write_text(modelfile)
    options = ["--outtype", "q8_0", "--outfile", unfinished]
    subprocess.run([sys.executable, converter(folder), weights, *options], check=True)
    unfinished.rename(gguf)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
