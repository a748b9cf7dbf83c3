// --init RUN: a new run takes its sizes, its vocabulary and its first weights from a stored one.
#pragma once

#include <lvzoo/train/run/splits/splits.h>

namespace lvzoo {

// `given`, on top of what it inherits from the run that --init names: the model, its sizes and how data is read.
Options with_inherited(const Registry& registry, const Options& given);

// The data of a new run, in the vocabulary of --init if there is one.
Splits splits_for(const Setup& setup, Observer& observer);

// Copies the weights of --init into `run`, if there is one. A model that has grown keeps its new parts as they are.
void load_initial_weights(const Registry& registry, Run& run, const DataShape& shape, Observer& observer);

}  // namespace lvzoo
