"""Serves openai/whisper-tiny as OpenAI would. `with-whisper` runs it where torch is installed."""

import runpy
import sys
from io import BytesIO
from pathlib import Path

import soundfile
import soxr
from transformers import WhisperForConditionalGeneration, WhisperProcessor

NAME, RATE = "openai/whisper-tiny", 16_000

processor = WhisperProcessor.from_pretrained(NAME)
model = WhisperForConditionalGeneration.from_pretrained(NAME)


def hear(recording):
    samples, rate = soundfile.read(BytesIO(recording), always_2d=True)
    mono = soxr.resample(samples.mean(axis=1), rate, RATE)
    features = processor(mono, sampling_rate=RATE, return_tensors="pt")
    return processor.batch_decode(model.generate(**features), skip_special_tokens=True)[0]


SpeechServer = runpy.run_path(str(Path(__file__).parents[1] / "servers/speech.py"))["SpeechServer"]
with SpeechServer(hear, int(sys.argv[1])) as server:
    print("Listening", flush=True)
    server.serve_forever()
