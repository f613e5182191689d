// What a person has entered and the server has not stored. The browser keeps it through a reload.

const prefix = (email) => `draft ${email} `;
const keyOf = (email, item) => prefix(email) + item.data.item;

export const read = (email, item) => JSON.parse(localStorage.getItem(keyOf(email, item)));
export const forget = (email, item) => localStorage.removeItem(keyOf(email, item));

// A draft that corrects an earlier label also says where that is: `correcting` is { queue, id }.
export function keep(email, item, values, correcting) {
  localStorage.setItem(keyOf(email, item), JSON.stringify({ ...values, correcting }));
}

export function corrections(email) {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(prefix(email)));
  return keys.flatMap((key) => {
    const { correcting } = JSON.parse(localStorage.getItem(key));
    return correcting ? [{ ...correcting, token: key.slice(prefix(email).length) }] : [];
  });
}
