mixed: {evals: [judged, cascade, named], weights: samples}
alike: {evals: [named, named-clusters]}
