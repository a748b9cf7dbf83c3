// What a user is told of a file that was read. It is the net under any misreading.
#pragma once

#include <lvzoo/train/data/dataset.h>
#include <lvzoo/train/run/observer.h>

namespace lvzoo {

// The format, the examples with their columns or lengths, and the first example as it was understood.
void describe_data(const Dataset& data, Observer& observer);

// What is missing or left out, and columns that went by position for want of the names that the model `knows`.
void note_irregularities(const Dataset& data, const std::vector<std::string>& knows, Observer& observer);

// Quoted, between commas.
std::string first_few(const std::vector<std::string>& names);

}  // namespace lvzoo
