name: environmental_claims
title: Environmental claims
description: Whether a sentence from a company presents it or its products as good for the environment.
citation: Stammbach et al., 2023
license: CC BY-NC-SA 4.0
kind: binary
labels: ["no", "yes"]
dataset: climatebert/environmental_claims
as_published: true
local: environmental_claims
