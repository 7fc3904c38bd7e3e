// Property: a typed attribute of a node. Each op defines a struct or enum for its own parameters,
// such as ops::AttentionParameters, and the IR stores it without knowing its type.
#pragma once

#include <memory>
#include <string>

#include "base/os/platform.h"

namespace weft::ir {

/// Holds an immutable value of any type that has `==`, and a function `describe(value)` that gives
/// its text for listings. A default-constructed value is not stored: it equals an empty Property.
class Property {
 public:
  Property() = default;
  template <typename T>
  static Property of(T value) {
    Property property;
    if (!(value == T{})) property.held_ = std::make_shared<const Typed<T>>(std::move(value));
    return property;
  }

  /// The value if it is a T, or else a default-constructed T.
  template <typename T>
  const T& as() const {
    // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): the web build has only one thread.
    static const T kDefault{};
    const bool is_it = held_ && held_->type == &Typed<T>::type_tag;
    return is_it ? static_cast<const Typed<T>&>(*held_).value : kDefault;
  }

  explicit operator bool() const { return held_ != nullptr; }
  /// Zero unless the type has a member `hash()`. It needs one only if many nodes differ in it
  /// alone.
  uint64_t hash() const { return held_ ? held_->hash : 0; }
  std::string text() const { return held_ ? held_->text() : ""; }

  bool operator==(const Property& other) const {
    if (held_ == other.held_) return true;
    return held_ && other.held_ && held_->type == other.held_->type && held_->equals(*other.held_);
  }

 private:
  struct Held {
    virtual ~Held() = default;
    virtual bool equals(const Held& other) const = 0;
    virtual std::string text() const = 0;

    const char* type = nullptr;  // The web build has no RTTI, so an address stands for the type.
    uint64_t hash = 0;
  };

  template <typename T>
  struct Typed final : Held {
    static inline char type_tag = 0;  // Not constant, so that no linker merges two of them.

    explicit Typed(T held) : value(std::move(held)) {
      type = &type_tag;
      if constexpr (requires { value.hash(); }) hash = value.hash();
    }
    bool equals(const Held& other) const override {
      return value == static_cast<const Typed&>(other).value;
    }
    std::string text() const override { return kIsBrowser ? "" : std::string(describe(value)); }

    T value;
  };

  std::shared_ptr<const Held> held_;
};

}  // namespace weft::ir
