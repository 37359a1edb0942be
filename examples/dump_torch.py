"""Finds where a running job's first NaN appears, with no restart."""

import subprocess
import sysconfig

import torch
from torch import nn

import headrace

BAD_STEP = 30


def operate(client: headrace.Client, *arguments: str) -> None:
    """What someone would type in another terminal."""
    print("$ headrace", *arguments, flush=True)
    program = f"{sysconfig.get_path('scripts')}/headrace"
    subprocess.run([program, "--address", client.address, *arguments], check=True)


def main() -> None:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    with headrace.serve() as client, client.job("regression") as job:
        headrace.torch.attach(job, model, name="mlp")
        for step in range(40):
            if step == 10:
                operate(client, "dump", "set", "regression", "--overflow")
                operate(client, "dump", "status", "regression")
            if step == BAD_STEP:
                model.get_parameter("2.weight").data[0, 5] = torch.nan
            features = torch.randn(64, 16)
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(features), features.sum(dim=1, keepdim=True))
            torch.autograd.backward(loss)
            optimizer.step()
            job.step()
        job.flush()
        operate(client, "dump", "status", "regression")
        place = job.status()["dump"]["overflow"]["place"]
        print(f"The first NaN: step {place['step']}, layer {place['op']}, {place['label']}")


if __name__ == "__main__":
    main()
